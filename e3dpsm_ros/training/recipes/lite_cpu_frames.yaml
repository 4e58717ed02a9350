# The start of lite on a CPU: single frames of short scenes, taught mostly where the joints are in
# the image. Go on from its model with the default settings.
schedule:
  steps: 5200
  batch_size: 40
  clip_frames: 1
  learning_rate: 6.0e-3
  warmup_steps: 40
  decay_share: 0.6
simulation:
  scene_clips: 4
  shuffle: true
  buffer_batch_count: 6000  # 4.7 GB
  reuse: 4
  validation_batch_count: 24
lite_losses:
  location: 0.75
  heatmap: 0.15
  view: 0.1
