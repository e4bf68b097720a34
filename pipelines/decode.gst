# Follows either source. videoconvert does nothing to the planar YUV that H.264, H.265 and JPEG decoders give.
  ! decodebin force-sw-decoders=true
  ! videoconvert
  ! video/x-raw,format={I420,Y42B,Y444}
  ! appsink name=frames max-buffers=2 enable-last-sample=false sync=false
