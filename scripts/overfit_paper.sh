#!/bin/sh
# Train the paper preset on one simulated clip of five or six frames, and score it on that clip.
# Usage: sh scripts/overfit_paper.sh MOTION FOLDER [SEED]
# Choose a seed whose clip moves well over 20 mm, or a constant pose would pass too.
set -eu
e3dpsm simulate "$1" -o "$2/clip" --layout ee3d --seconds 0.14 --seed "${3:-22}" \
    --noise-hz 2 2  # enough events for a packet every 20 to 27 ms
cp "$2/clip/train.txt" "$2/clip/val.txt"
e3dpsm train --data "$2/clip" -o "$2/run" --set network.preset=paper \
    --set schedule.steps=260 --set schedule.batch_size=1 --set schedule.clip_frames=5 \
    --set schedule.learning_rate=1e-3 --set schedule.warmup_steps=10 --set schedule.average_rate=1 \
    --set paper_losses.bone_length=0.01 --set machine.workers=0 --set machine.validate_steps=50
e3dpsm evaluate "$2/clip" --split train --model "$2/run/model" --protocol clips
