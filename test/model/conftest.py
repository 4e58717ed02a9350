import pytest
import torch
from model import golden

from e3dpsm_ros.model import NetworkSettings, PoseNetwork, load_checkpoint, save_model


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def paper(tmp_path_factory):
    """The `paper` preset with the weights of the reference answers."""
    return load_checkpoint(golden.write_checkpoint(tmp_path_factory.mktemp("paper") / "a.ckpt"))


def build_perturbed_network(preset):
    """Every tensor is moved from its initial value, so that each path matters."""
    torch.manual_seed(1)
    network = PoseNetwork(NetworkSettings(preset)).eval()
    for value in network.state_dict().values():
        if value.is_floating_point():
            value += 0.02 * torch.randn_like(value)
    return network


@pytest.fixture(scope="session")
def lite():
    return build_perturbed_network("lite")


@pytest.fixture(scope="session")
def base():
    return build_perturbed_network("base")


@pytest.fixture(scope="session", params=["lite", "base", "paper"])
def network(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def folder(network, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model"
    save_model(network, path, card="# A card\n")
    return path
