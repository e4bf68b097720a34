# A live camera. reidd sets the address, password and transport as properties of `source`: nothing that a user
# types is ever part of this text.
rtspsrc name=source latency=200 tcp-timeout=10000000
  ! application/x-rtp,media=video
