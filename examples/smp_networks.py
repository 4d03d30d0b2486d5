"""Three of the papers' rivals, from segmentation-models-pytorch.

    pip install segmentation-models-pytorch
    greenup compare DATA --out table --recipe quick --network examples/smp_networks.py:unet

A factory takes the number of classes. Its module takes ImageNet-normalised images
(batch, 3, height, width) and returns logits at that size or at a stride of up to 32. Weights
under its `encoder` attribute train at the recipe's `encoder_rate`. Set GREENUP_EXAMPLE_WEIGHTS=none
to start these from scratch, without a download.
"""

import os

import segmentation_models_pytorch as smp

WEIGHTS = None if os.environ.get("GREENUP_EXAMPLE_WEIGHTS") == "none" else "imagenet"


def unet(classes):
    return smp.Unet("tu-resnet18", encoder_weights=WEIGHTS, classes=classes)


def pspnet(classes):
    return smp.PSPNet("tu-resnet50", encoder_weights=WEIGHTS, classes=classes, upsampling=1)


def swin(classes):
    return smp.UPerNet(
        "tu-swin_tiny_patch4_window7_224",
        encoder_weights=WEIGHTS,
        classes=classes,
        upsampling=1,
        strict_img_size=False,
    )
