import pytest
import torch

from lightning_vqa import hardware


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("shape", [(300, 400), (20, 15, 400), (1, 400)])
@torch.inference_mode()
def test_products_in_onednn_equal_the_usual_ones(shape, bias):
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(400, 500, bias), torch.randn(*shape[:-1], 800)[..., ::2]
    with hardware._LinearInOneDNN():
        ours = layer(inputs)
        with torch.autocast("cpu", torch.bfloat16):
            assert layer(inputs).dtype == torch.bfloat16
    torch.testing.assert_close(ours, layer(inputs))
