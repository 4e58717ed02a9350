# Every parameter of pose_node, at its default. docs/node.md says what each one means.
/**:
  ros__parameters:
    # The camera
    calibration: ""
    orientation: up
    mirrored: false
    mask_hot_pixels: true
    filter_flicker: true

    # The model
    model: auto
    device: auto
    threads: 1
    rate_hz: 100.0

    # When to give up on a pose
    max_hold_s: 15.0
    max_gap_s: 2.0
    silence_s: 0.3

    # Input
    reliability: auto
    queue_depth: 1000
    max_backlog_s: 0.05

    # Output
    body_id: wearer
    camera_frame: ""
    stamps: auto
    display_rate_hz: 30.0
    marker_lifetime_s: 0.5

    autostart: true
