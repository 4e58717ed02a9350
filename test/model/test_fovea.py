"""The warp of `lite`, and the coordinates in which it finds joints."""

import torch
from torch.testing import assert_close

from e3dpsm_ros.model import NetworkSettings, to_fovea
from e3dpsm_ros.model.decoder import Locator
from e3dpsm_ros.model.fovea import Fovea, cell_centres


def source_pixels():
    """The x, y (160, 160, 2) that each pixel of the warped image is taken from."""
    y, x = torch.meshgrid(torch.arange(192.0), torch.arange(256.0), indexing="ij")
    return torch.pixel_shuffle(Fovea()(torch.stack([x, y])[None]), 4)[0].permute(1, 2, 0)


def test_to_fovea_leads_to_where_each_pixel_went():
    pixels = source_pixels()
    centres = torch.stack(torch.meshgrid(cell_centres(160), cell_centres(160), indexing="xy"), -1)
    assert (to_fovea(pixels - 0.501) < centres).all()
    assert (to_fovea(pixels + 0.501) > centres).all()


def test_it_spans_the_image_circle():
    corners = torch.tensor([[25.5, -0.5], [231.5, 191.5]])
    assert_close(to_fovea(corners), torch.tensor([[-1.0, -1.0], [1.0, 1.0]]))


def test_no_pixel_near_the_legs_is_skipped():
    x, y = source_pixels().unbind(-1)
    assert set(range(105, 152)) <= set(x[0].tolist())
    assert set(range(85, 130)) <= set(y[:, 0].tolist())


@torch.no_grad()
def test_a_location_is_the_x_and_y_of_its_heat_maps_peak():
    sizes = NetworkSettings().sizes
    locator = Locator(sizes).eval()
    locator.heat.weight[:] = 0
    locator.heat.weight[:, 0] = 1
    fine = torch.zeros(1, sizes.stages[-2].channels, 10, 10)
    fine[0, 0, 2, 7] = 100
    _, _, locations = locator(fine, torch.zeros(1, sizes.stages[-1].channels, 5, 5))
    assert_close(locations, torch.tensor([0.5, -0.5]).expand(16, 2))
