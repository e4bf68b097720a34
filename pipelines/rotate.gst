# For a camera with `rotate`. reidd sets the direction.
  ! videoflip name=rotate
