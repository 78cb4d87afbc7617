import copy
import pickle

from priorplan.core.base.errors import InputError, Message, Notice, Remedy

MATCH = Remedy("match", "Parotid_L")


def test_an_error_keeps_its_remedy_when_it_is_passed_on_and_pickled():
    error = pickle.loads(pickle.dumps(InputError("Case 1: ", InputError("Choose ", MATCH, ".").message)))
    assert str(error) == "Case 1: Choose with --match Parotid_L=NAME."
    assert error.remedies == (MATCH,)
    assert error.worded(lambda remedy: remedy.structure) == "Case 1: Choose Parotid_L."


def test_a_notice_equals_its_stored_text_and_can_be_worded():
    notice = copy.deepcopy(Notice(Message("Choose ", MATCH, ".")))
    assert notice == Notice("Choose with --match Parotid_L=NAME.") and notice.remedies == (MATCH,)
    assert notice.worded(lambda _: "here") == "Choose here."
    assert Notice("Say --match {x}.").worded(lambda _: "here") == "Say --match {x}."
