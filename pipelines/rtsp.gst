# A live camera. reidd sets the address, password and transport as properties of `source`: nothing that a user
# types is ever part of this text. Packets that come in order are not delayed: `latency` only bounds the backlog.
rtspsrc name=source latency=2000 drop-on-latency=true tcp-timeout=10000000
  ! application/x-rtp,media=video
