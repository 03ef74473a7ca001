import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import distance

from amccore import Signal, generate
from amccore.features import images, neighbours, samples

IQ = generate(Signal(modulations=["qpsk", "64qam"], symbols=500, snr_db=3), 3).iq


@given(
    st.integers(1, 3000), st.sampled_from([-5, 10, math.inf]), st.sampled_from(["bpsk", "64qam"])
)
def test_the_true_nearest_neighbours_are_found(symbols, snr_db, name):
    iq = generate(Signal(modulations=[name], symbols=symbols, snr_db=snr_db, beta=1), 1).iq
    assert_true_neighbours(iq[:, 0])


def assert_true_neighbours(frames):
    found = neighbours.nearest_distances(np.array([frames.real, frames.imag]))
    for frame, distances in zip(frames, found, strict=True):
        brute = distance.squareform(distance.pdist(np.transpose([frame.real, frame.imag])))
        np.fill_diagonal(brute, np.inf)
        np.testing.assert_allclose(distances, brute.min(1), rtol=1e-5)


@pytest.mark.parametrize("most_pairs", [0, math.inf])
def test_neighbours_are_found_within_each_frame_even_on_a_vertical_line(most_pairs, monkeypatch):
    monkeypatch.setattr(neighbours, "_MOST_PAIRS", most_pairs)
    assert_true_neighbours(np.concatenate([IQ[:2, 0], 1j * IQ[2:4, 0].imag]))


def test_a_point_is_drawn_where_it_lies_in_the_colour_of_its_distance():
    iq = np.array([[[1.01 + 1.01j, 1.011 + 1.01j, -1.01 - 1.01j, -1.01 - 0.91j, 0.51 - 1.51j, 9]]])
    image = images.kd_image(iq.astype(np.complex64), 40, 2.0, 0.1)[0]
    drawn = {tuple(at): image[:, at[0], at[1]].argmax() for at in np.argwhere(image.any(0))}
    red, green, blue = range(3)
    assert drawn == {(9, 30): red, (30, 9): green, (29, 9): green, (35, 25): blue}


@pytest.mark.parametrize("pixels", [32, 224])
def test_plain_and_coloured_images_cover_the_same_pixels(pixels):
    coloured, plain = (
        images.kd_image(IQ, pixels, 2.5, 0.04),
        images.constellation_image(IQ, pixels, 2.5),
    )
    assert coloured.shape == plain.shape == (6, 3, pixels, pixels)
    np.testing.assert_array_equal(coloured.any(1), plain.all(1))


@pytest.mark.parametrize(
    "draw",
    [
        lambda iq: images.kd_image(iq, 48, 2.5, 0.04),
        lambda iq: images.constellation_image(iq, 48, 2.5),
        lambda iq: images.density_image(iq, 48, 2.5),
    ],
)
def test_an_image_ignores_order_and_other_frames_and_mirrors_with_its_frame(draw):
    np.testing.assert_array_equal(draw(IQ[2:3, :, ::-1]), draw(IQ)[2:3])
    assert np.mean(draw(IQ.conj()) != draw(IQ)[:, :, ::-1]) < 1e-3
    assert not draw(IQ + 100).any()


def test_rails_keep_the_samples_at_unit_power():
    rails = samples.iq_components(0.008 * IQ)
    restored = rails[:, :, 0] + 1j * rails[:, :, 1]
    np.testing.assert_allclose(
        restored, IQ / np.sqrt(np.mean(abs(IQ) ** 2, 2, keepdims=True)), atol=1e-5
    )
