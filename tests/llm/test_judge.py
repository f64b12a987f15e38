import pytest

from test_agent.llm.judge import yes_or_no

ANSWERS = {
    True: [" Yes.", "yes", "**Yes**, it does.", "Answer: Yes", "<think>No?</think>\nYes", "Yes, no error is shown."],
    False: ["No, because…", "NO\nIt is blank.", "No because it is blank", "No - it is blank"],
    None: [
        "",
        "No errors are shown.",
        "Yesterday's page",
        "Yes and no.",
        "Yes. Well, no.",
        "Maybe",
        "Not sure",
        "Yes/No",
    ],
}


@pytest.mark.parametrize(("verdict", "answer"), [(verdict, each) for verdict, some in ANSWERS.items() for each in some])
def test_a_vision_models_answer(verdict, answer):
    assert yes_or_no(answer) is verdict
