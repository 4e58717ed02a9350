# The paper's fine-tuning on EE3D-W. Give --start the model that paper_ee3d_r made.
network:
  preset: paper
recorded:
  epochs: 10
  mask_hot_pixels: false
  validation_frames: 100000
schedule:
  batch_size: 8
  clip_frames: 40
  optimizer: adam
  learning_rate: 1.0e-4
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
