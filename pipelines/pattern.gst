# A clip for `reidd bench` to decode: a grainy, drifting pattern. reidd sets its size, length and bit rate.
videotestsrc name=source pattern=smpte horizontal-speed=1
  ! capsfilter name=size
  ! openh264enc name=encoder rate-control=bitrate gop-size=30
  ! video/x-h264,profile=high
  ! h264parse ! matroskamux ! filesink name=file
