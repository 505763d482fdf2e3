import numpy as np
import torch
from sklearn.metrics import roc_auc_score

from earsight_models.gaze.quality.cnn import GazeCnn
from earsight_models.gaze.simulate import Crowd
from tests.models.gaze.quality.crowds import simulated


def test_the_three_stages_learn_and_numpy_reads_images_as_torch_does():
    tasks, images = simulated(Crowd(workers=30, careless_share=0, failed_tracker_share=0))
    pictures, correct, cnn = images(np.arange(len(tasks))), tasks.correct == 1, GazeCnn()
    assert cnn.pretrain(pictures[:600]) > 0.9
    reading = cnn.fine_tune(pictures[:600], correct[:600]).read(pictures[600:])
    assert reading.shape == (300, 1 + 256)
    assert roc_auc_score(correct[600:], reading[:, 0]) > 0.68

    ink = 1 - torch.tensor(pictures[600:], device=cnn.device).permute(0, 3, 1, 2) / 255
    np.testing.assert_allclose(reading[:, 1:], cnn.base(ink).detach().cpu(), atol=0.01)


def test_the_pretext_task_reflects_about_each_axis_and_turns_anticlockwise():
    ink = torch.zeros(4, 3, 64, 64)
    ink[:, :, 10, 52] = 1  # up and to the right of the centre, on the diagonal
    changed, kinds = GazeCnn(device="cpu").transformed(ink)
    places = [np.unravel_index(int(image[0].argmax()), (64, 64)) for image in changed]
    assert kinds.tolist() == [0, 1, 2, 3]
    np.testing.assert_allclose(places, [(10, 52), (10, 11), (53, 52), (2, 31)], atol=1)
