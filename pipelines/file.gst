# A video file. reidd sets its path as a property of `source`.
filesrc name=source
