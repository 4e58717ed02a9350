# Continue a trained lite on two cores: one renders scenes, and the other learns in float32.
schedule:
  steps: 3000
  batch_size: 16
  clip_frames: 12
  learning_rate: 3.0e-4
  weight_decay: 0.04
  decay_share: 0.75
  freeze_batch_norm: true
  boost_new_layers: true
simulation:
  scene_clips: 8
  scenes_per_batch: 8
  buffer_batch_count: 80  # 6 GB
  reuse: 1.5  # at 1, learning would wait for rendering
  validation_batch_count: 8
  coarse_share: 0.88
  medium_resolution_fraction: 1
machine:
  accelerator: cpu
  checkpoint_steps: 50
