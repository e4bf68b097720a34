# A camera that is plugged into this machine. reidd sets its path as a property of `source`.
v4l2src name=source
