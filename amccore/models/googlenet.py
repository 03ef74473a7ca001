"""GoogLeNet with batch norm: GSENet with max pooling and without its SE blocks.

Szegedy et al., "Going deeper with convolutions", CVPR 2015.
"""

from amccore.contract import Model
from amccore.models import gsenet
from amccore.models.layers import image_parameters

MODEL = Model(
    "GoogLeNet, on constellation images",
    image_parameters("density", gsenet.AUX_WEIGHT),
    gsenet.build,
)
