# Ends every pipeline.
  ! video/x-raw,format={I420,NV12,Y42B,Y444}
  ! appsink name=frames max-buffers=2 enable-last-sample=false sync=false
