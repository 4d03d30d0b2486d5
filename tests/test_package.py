import subprocess
import sys


def test_functions_are_not_hidden_by_subpackages_of_the_same_name():
    script = (
        "import greenup, greenup.survey, greenup.studio\n"
        "assert callable(greenup.survey) and callable(greenup.studio)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
