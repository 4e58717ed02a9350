# lite on scenes that one GPU renders while it trains.
schedule:
  steps: 15000
  batch_size: 160
  clip_frames: 12
  learning_rate: 4.0e-3
  weight_decay: 0.04
simulation:
  scene_clips: 8
  scenes_per_batch: 32
  buffer_batch_count: 120  # 36 GB; lower it on a smaller GPU
  reuse: 3  # at 12, the network overfits its scenes
  validation_batch_count: 10
  coarse_share: 0.3
  medium_resolution_fraction: 0.29
machine:
  accelerator: cuda
  precision: bf16-mixed
  workers: 10
  cuda_graph: true
  compile: true
  validate_steps: 1500
  checkpoint_steps: 250
