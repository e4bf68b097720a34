# MJPEG, FLV or HLS over HTTP. reidd sets the address and login as properties of `source`, and does the retrying.
# MJPEG has no time stamps of its own. With another `timeout`, HLS segments would not share this login.
souphttpsrc name=source is-live=true do-timestamp=true retries=0
