import pytest
import torch

from greenup.core.architecture import Architecture
from greenup.networks.build import build
from greenup.training.cost import cost_of
from greenup.training.recipes import read_recipe


def parameters(design, classes, part=""):
    with torch.device("meta"):
        network = build(design, classes).network
    return sum(parameter.numel() for parameter in network.get_submodule(part).parameters())


@pytest.mark.parametrize(
    ("size", "encoder", "segformer", "msfe"),
    [
        (0, 3_319_392, 3_715_686, 4_080_230),
        (1, 13_151_424, 13_678_790, 14_308_550),
        (2, 24_196_288, 27_351_238, 27_980_998),
        (3, 44_072_128, 47_227_078, 47_856_838),
        (4, 60_842_688, 63_997_638, 64_627_398),
        (5, 81_443_008, 84_597_958, 85_227_718),
    ],
)
def test_each_mit_has_its_exact_size(size, encoder, segformer, msfe):
    assert parameters(Architecture("msfe", f"mit-b{size}"), 6, "encoder") == encoder
    assert parameters(Architecture("segformer", f"mit-b{size}"), 6) == segformer
    assert parameters(Architecture("msfe", f"mit-b{size}"), 6) == msfe


@pytest.mark.parametrize(
    ("row", "count"),
    {
        "msfe:baseline": 3_715_686,
        "msfe:fpn": 3_978_854,
        "msfe:sfa-ppm": 4_077_926,
        "msfe:ela": 4_080_230,
        "msfe:fuse-3x3": 6_177_382,
        "mfsnet:aspp": 59_344_309,
        "mfsnet:psm": 59_344_369,
        "mfsnet:aspp-efam": 60_151_061,
        "mfsnet:psm-efam": 60_151_121,
        "mfsnet:post-activation": 60_148_241,
        "mfsnet:resnet50": 41_158_993,
        "mfsnet:resnet50-post-activation": 41_156_113,
        "mfsnet:se": 60_355_861,
        "mfsnet:cbam": 60_355_959,
        "mfsnet:eca": 60_151_066,
        "mfsnet:sa": 60_151_121,
    }.items(),
)
def test_each_ablation_row_has_its_exact_size(row, count):
    assert parameters(read_recipe(row).network, 6 if row.startswith("msfe") else 21) == count


def test_deeplab_is_the_aspp_row_at_either_stride():
    for stride in (8, 16):
        design = Architecture("deeplabv3plus", "resnet101", output_stride=stride)
        assert parameters(design, 21) == 59_344_309


def test_folding_saves_most_of_the_arithmetic():
    cost = cost_of(Architecture(), 6)
    # Attention's own products on a 512 px tile: 2 blocks × 2 products × tokens × 256 keys × width.
    attention = 4 * 256 * (128**2 * 32 + 64**2 * 64 + 32**2 * 160 + 16**2 * 256) / 1e9
    assert cost.gmac_published - attention == pytest.approx(8.18, abs=0.02)
    assert cost.gmac_folded - attention == pytest.approx(2.46, abs=0.15)
