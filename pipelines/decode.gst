# Follows either source. decodebin takes the decoder of the highest rank, which is a hardware one where there is one.
# videoconvert does nothing to the 8-bit YUV that H.264, H.265 and JPEG decoders give.
  ! decodebin name=decoders
  ! videoconvert
  ! video/x-raw,format={I420,NV12,Y42B,Y444}
  ! appsink name=frames max-buffers=2 enable-last-sample=false sync=false
