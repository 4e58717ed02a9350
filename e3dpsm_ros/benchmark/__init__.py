"""The measurements behind `e3dpsm bench`. Only `baseline` needs torch."""
