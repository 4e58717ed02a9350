"""A head-worn event camera on a moving body, with exact labels."""
