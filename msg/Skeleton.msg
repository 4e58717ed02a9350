# The wearer's pose at the end of one window of events.

# Act on a pose only while its status is TRACKING or HOLDING.
uint8 INITIALIZING=0  # The model has not yet seen enough.
uint8 TRACKING=1
uint8 HOLDING=2       # The wearer is still, so there is nothing to see. sigma grows.
uint8 LOST=3          # No wearer in view, or no data.

# Indices into position and sigma. Left and right are the wearer's.
uint8 HEAD=0
uint8 NECK=1
uint8 RIGHT_SHOULDER=2
uint8 RIGHT_ELBOW=3
uint8 RIGHT_WRIST=4
uint8 LEFT_SHOULDER=5
uint8 LEFT_ELBOW=6
uint8 LEFT_WRIST=7
uint8 RIGHT_HIP=8
uint8 RIGHT_KNEE=9
uint8 RIGHT_ANKLE=10
uint8 RIGHT_FOOT=11
uint8 LEFT_HIP=12
uint8 LEFT_KNEE=13
uint8 LEFT_ANKLE=14
uint8 LEFT_FOOT=15

# stamp is when the pose was true, on the ROS clock. frame_id is the camera's optical frame.
std_msgs/Header header

# The suffix of this wearer's TF frames.
string body_id

# The same instant on the camera's own clock.
int64 event_time_ns

uint8 status

# Metres. Always finite, whatever the status.
geometry_msgs/Point[16] position

# One standard deviation along each axis, in metres. NaN if the model has not learned it.
geometry_msgs/Vector3[16] sigma
