"""Find the rig's bones in a skeleton that somebody else named."""

import re

from e3dpsm_ros.simulation import rig

# In order of preference, since a "shoulder" is the collar bone wherever there is also an "arm".
_LIMBS = (
    (rig.ARM, ("upperarm", "uparm", "arm", "shldr", "humerus", "shoulder")),
    (rig.FOREARM, ("forearm", "lowerarm", "lowarm", "elbow", "radius")),
    (rig.HAND, ("hand", "wrist")),
    (rig.THIGH, ("upleg", "upperleg", "thigh", "femur", "hip")),
    (rig.SHIN, ("lowerleg", "lowleg", "shin", "calf", "tibia", "knee", "leg")),
    (rig.FOOT, ("ankle", "foot")),
)
_PREFIX = re.compile(r".*[:|]|mixamorig\d*|bip\d*|character\d*")


def _named_bones(plain: list[str]) -> dict[int, int]:
    spellings = {rig.HEAD: ["head"]}
    for bones, words in _LIMBS:
        for bone, sides in zip(bones, (("left", "l"), ("right", "r")), strict=True):
            spellings[bone] = [x for word in words for s in sides for x in (s + word, word + s)]
    found = {}
    for bone, options in spellings.items():
        matches = [plain.index(option) for option in options if option in plain]
        if not matches:
            raise ValueError(f"no joint is recognisable as {rig.NAMES[bone]}; rename it to that")
        found[bone] = matches[0]
    return found


def find_bones(names: list[str], parents: list[int]) -> list[int]:
    """For each bone of the rig, the index of its joint. Raises ValueError if one is missing.

    The head and limbs are found by name, and the trunk from how they are connected.
    """
    plain = [re.sub(r"[\W_]", "", _PREFIX.sub("", name.lower())) for name in names]

    def line(joint: int) -> list[int]:
        """From the root down to `joint`."""
        chain = []
        while joint >= 0:
            chain.append(joint)
            joint = parents[joint]
        return chain[::-1]

    def fork(*joints: int) -> int:
        return max(set.intersection(*(set(line(joint)) for joint in joints)))

    found = _named_bones(plain)
    head, arms = found[rig.HEAD], [found[bone] for bone in rig.ARM]
    neck = next((joint for joint in line(head) if "neck" in plain[joint]), parents[head])
    chest = fork(*arms, head)
    if chest == neck and "neck" in plain[neck]:  # some skeletons hang the arms from the neck
        chest = parents[neck]
    if min(neck, chest) < 0:
        raise ValueError("the skeleton must start at the hips or above them, not at the head")
    hips = fork(chest, *(found[bone] for bone in rig.THIGH))
    spine = line(chest)[len(line(hips)) - 1 :]
    for bone in (rig.HIPS, rig.LOWER_BACK, rig.SPINE, rig.CHEST):
        found[bone] = spine[round(bone / rig.CHEST * (len(spine) - 1))]
    found[rig.NECK] = neck
    for side, arm in enumerate(arms):
        found[rig.CLAVICLE[side]] = chest if parents[arm] in line(head) else parents[arm]
        found[rig.TOE[side]] = found[rig.FOOT[side]]
    return [found[bone] for bone in range(len(rig.NAMES))]
