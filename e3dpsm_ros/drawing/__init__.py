"""Pictures of events and poses. `draw_view` needs only NumPy; the other modules need Pillow.

Joints are in the optical frame of the model's camera here: see `Remap.to_model`.
"""

from e3dpsm_ros.drawing.view import draw_view

__all__ = ["draw_view"]
