# The paper's training on EE3D-R: 32 clips a step on four GPUs, Adam at a constant rate.
network:
  preset: paper
recorded:
  epochs: 15
  mask_hot_pixels: false
  validation_frames: 100000
schedule:
  batch_size: 8
  clip_frames: 40
  optimizer: adam
  learning_rate: 1.0e-3
  warmup_steps: 0
  decay_share: 0
  gradient_clip: 0
  average_rate: 1
  seed: 42
# As the authors' code applies its settings: it squares the first three, and the fourth cancels.
paper_losses:
  pose: 4.0e-4
  delta: 1.0e-4
  projection: 1.0e-4
  bone_length: 1.0
  bone_angle: 1.0e-3
machine:
  accelerator: cuda
  devices: 4
  workers: 2
  validate_steps: 5000
  checkpoint_steps: 500
