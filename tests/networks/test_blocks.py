"""Each block against its equations, written out with plain loops and torch's own operations."""

import pytest
import torch
from torch.nn import functional as F

from greenup.core.architecture import Architecture
from greenup.networks.aspp import AtrousPyramid
from greenup.networks.attention import ATTENTIONS
from greenup.networks.build import build
from greenup.networks.efam import FeatureAggregation
from greenup.networks.ela import EfficientLocalAttention
from greenup.networks.sfa_ppm import SelectivePyramidPooling

close = torch.testing.assert_close


def scrambled(module, channels, height=11, width=14):
    torch.manual_seed(1)
    for name, values in module.double().eval().state_dict().items():
        if values.is_floating_point():
            values.uniform_(0.5, 1.5) if "running_var" in name else values.normal_(0, 0.3)
    return module.requires_grad_(False), torch.randn(2, channels, height, width).double()


def up(x, like):
    return F.interpolate(x, like.shape[2:], mode="bilinear", align_corners=False)


def gap(x):
    return F.adaptive_avg_pool2d(x, 1)


def bn(norm, x):
    return F.batch_norm(x, norm.running_mean, norm.running_var, norm.weight, norm.bias)


def cbr(unit, x, dilation=1):
    return bn(unit.norm, F.conv2d(x, unit.conv.weight, padding="same", dilation=dilation)).relu()


def brc(unit, x):
    return F.conv2d(bn(unit.norm, x).relu(), unit.conv.weight, padding="same")


@pytest.mark.parametrize(("channels", "groups"), [(32, 16), (24, 8)])
def test_ela(channels, groups):
    block, x = scrambled(EfficientLocalAttention(channels), channels)

    def gate(v):
        v = F.conv1d(v, block.conv.weight, padding=3, groups=channels)
        return F.group_norm(v, groups, block.norm.weight, block.norm.bias).sigmoid()

    close(block(x), torch.einsum("bchw,bch,bcw->bchw", x, gate(x.mean(3)), gate(x.mean(2))))


@pytest.mark.parametrize("size", [(16, 16), (5, 13), (1, 2)])
def test_sfa_ppm(size):
    block, x = scrambled(SelectivePyramidPooling(32, 12), 32, *size)
    ys = [
        up(cbr(block.reduce[j], F.adaptive_avg_pool2d(x, n)), x) for j, n in enumerate((1, 3, 6, 8))
    ]
    powers = [block.score[j](gap(ys[j])).sigmoid().exp() for j in range(4)]
    mixed = sum(power / sum(powers) * y for power, y in zip(powers, ys, strict=True))
    close(block(x), block.out(torch.cat([mixed, x], 1)))


@pytest.mark.parametrize(
    ("name", "gate"), [("psm", lambda t: (t / 6 + 0.5).clamp(0, 1)), ("sa", torch.sigmoid)]
)
def test_shuffle_attention(name, gate):
    block, x = scrambled(ATTENTIONS[name](1280), 1280)
    gated = torch.empty_like(x)
    for channel in range(1280):
        one, k = x[:, channel], channel % 10
        mean = one.mean((1, 2), keepdim=True)
        if channel % 20 < 10:
            gated[:, channel] = one * gate(block.channel_weight[k] * mean + block.channel_bias[k])
        else:
            normal = (one - mean) / (one.var((1, 2), keepdim=True, correction=0) + 1e-5).sqrt()
            normal = normal * block.norm.weight[k] + block.norm.bias[k]
            gated[:, channel] = one * gate(block.spatial_weight[k] * normal + block.spatial_bias[k])
    close(block(x), gated[:, [640 * g + j for j in range(640) for g in range(2)]])


def excite(block, v):
    first, _, second = block.excite
    return (v @ first.weight.flatten(1).T).relu() @ second.weight.flatten(1).T


def test_se():
    block, x = scrambled(ATTENTIONS["se"](64), 64)
    close(block(x), x * excite(block, x.mean((2, 3))).sigmoid()[..., None, None])


def test_cbam():
    block, x = scrambled(ATTENTIONS["cbam"](64), 64)
    by_channel = excite(block, x.mean((2, 3))) + excite(block, x.flatten(2).max(2).values)
    y = x * by_channel.sigmoid()[..., None, None]
    summary = torch.stack([y.mean(1), y.max(1).values], 1)
    close(block(x), y * F.conv2d(summary, block.spatial.weight, padding=3).sigmoid())


def test_eca():
    block, x = scrambled(ATTENTIONS["eca"](64), 64)
    means = F.pad(x.mean((2, 3)), (2, 2))
    scores = sum(block.conv.weight[0, 0, k] * means[:, k : k + 64] for k in range(5))
    close(block(x), x * scores.sigmoid()[..., None, None])


def test_pyramid():
    block, x = scrambled(AtrousPyramid(8, 16, (2, 4, 6), ATTENTIONS["se"]), 8)
    scales = [cbr(unit, x, rate) for unit, rate in zip(block.branches, (1, 2, 4, 6), strict=True)]
    joined = torch.cat([*scales, up(cbr(block.pooled, gap(x)), x)], 1)
    close(block(x), cbr(block.project, block.attention(joined)))


@pytest.mark.parametrize("pre", [True, False])
@pytest.mark.parametrize("successive", [True, False])
def test_efam(pre, successive):
    block, low = scrambled(FeatureAggregation(16, 6, pre, successive), 16, 21, 30)
    unit = brc if pre else cbr
    pools = [
        F.avg_pool2d(F.pad(low, [p] * 4), k, s) for k, s, p in ((5, 2, 2), (9, 4, 4), (17, 8, 8))
    ]
    x = [unit(u, pooled) for u, pooled in zip(block.reduce, [low, *pools, gap(low)], strict=True)]
    s = [x[0]]
    for i in range(1, 5):
        s.append(
            unit(block.fuse[i - 1], up(x[i], low) + up(s[i - 1] if successive else x[i - 1], low))
        )
    close(block(low), unit(block.compress, torch.cat(s, 1)) + unit(block.shortcut, low))


def test_msfe_neck_and_decoder():
    net = build(Architecture(neck_width=8, decoder_width=12, fuse_kernel=3), 4).network
    net, images = scrambled(net, 3, 70, 100)
    f1, f2, f3, f4 = net.encoder(images)
    p4 = net.top(f4)
    p3 = up(p4, f3) + net.lateral[2](net.attention[2](f3))
    p2 = up(p3, f2) + net.lateral[1](net.attention[1](f2))
    p1 = up(p2, f1) + net.lateral[0](net.attention[0](f1))
    d1, d2, d3, d4 = (
        conv(p) for conv, p in zip(net.decoder.project, (p1, p2, p3, p4), strict=True)
    )
    joined = torch.cat([up(up(up(d4, f3), f2), f1), up(up(d3, f2), f1), up(d2, f1), d1], 1)
    close(net(images), net.decoder.classify(cbr(net.decoder.fuse, joined)))


@pytest.mark.parametrize(("stride", "rates"), [(16, [6, 12, 18]), (8, [12, 24, 36])])
def test_mfsnet_decoder(stride, rates):
    net = build(Architecture("mfsnet", "resnet18", output_stride=stride), 4).network
    net, images = scrambled(net, 3, 64, 96)
    low, _, _, high = net.encoder(images)
    assert high.shape[2:] == (64 // stride, 96 // stride)
    assert [unit.conv.dilation[0] for unit in net.pyramid.branches[1:]] == rates
    skip = cbr(net.merge, torch.cat([cbr(net.skip, low), net.aggregation(low)], 1))
    x = cbr(net.refine, cbr(net.fuse, torch.cat([skip, up(net.pyramid(high), skip)], 1)))
    close(net(images), net.classify(x))
