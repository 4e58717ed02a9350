"""The 16 joints and their bones. Poses are (16, 3) arrays in metres, in the optical frame."""

JOINTS = (
    "head",
    "neck",
    "right_shoulder",
    "right_elbow",
    "right_wrist",
    "left_shoulder",
    "left_elbow",
    "left_wrist",
    "right_hip",
    "right_knee",
    "right_ankle",
    "right_foot",
    "left_hip",
    "left_knee",
    "left_ankle",
    "left_foot",
)
INDEX = {name: index for index, name in enumerate(JOINTS)}

# There is no pelvis or spine joint: as in EE3D, the hips hang from the shoulders.
PARENTS = (-1, 0, 1, 2, 3, 1, 5, 6, 2, 8, 9, 10, 5, 12, 13, 14)
BONES = tuple((parent, child) for child, parent in enumerate(PARENTS) if parent >= 0)
LIMB_BONES = ((2, 3), (3, 4), (5, 6), (6, 7), (8, 9), (9, 10), (12, 13), (13, 14))
DRAWN_BONES = (*BONES, (INDEX["right_hip"], INDEX["left_hip"]))

# MIRRORED[j] is the joint that j becomes when left and right are swapped.
MIRRORED = (0, 1, 5, 6, 7, 2, 3, 4, 12, 13, 14, 15, 8, 9, 10, 11)
