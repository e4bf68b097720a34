# Follows any source. decodebin takes the decoder of the highest rank.
# videoconvert does nothing to the 8-bit YUV that H.264, H.265 and JPEG decoders give, nor videoscale to square pixels.
  ! decodebin name=decoders
  ! videoconvert
  ! videoscale add-borders=false
  ! capsfilter caps="video/x-raw,pixel-aspect-ratio=1/1,width=[1,16384]"
