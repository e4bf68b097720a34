# reidd sets the address and login as properties of `source`.
rtmp2src name=source
