# Adapt a trained model to recordings from a headset. The default with --data and --start.
schedule:
  steps: 2000
  learning_rate: 3.0e-4
  warmup_steps: 50
  weight_decay: 0
# Many short scenes, so that those without a wearer are too varied to be learnt by heart.
simulation:
  scene_clips: 2
  buffer_batch_count: 128  # 0.8 GB
  reuse: 8
