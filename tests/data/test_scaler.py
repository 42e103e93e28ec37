import numpy as np

from lightning_vqa.data.preprocessing import ImageScaler


def test_with_no_training_images_features_only_get_unit_length():
    scaler = ImageScaler.fit(np.zeros((0, 2), np.float16), "standard")
    assert scaler(np.array([[0, 4]], np.float16)).tolist() == [[0, 1]]
