# For files: follows the rotation tag that phones write.
  ! videoflip video-direction=auto
