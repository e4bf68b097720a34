# For a file with a rotation tag, as phones write. Others go without, since videoflip copies even a frame that it
# does not turn.
  ! videoflip video-direction=auto
