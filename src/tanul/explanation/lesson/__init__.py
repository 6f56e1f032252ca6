"""`explain`: joins the numbers from `explanation` and the words of a language into a document.

explaining  decides what was given, and so which parts follow
material    a table as the course's network needs it
opening     the parts on the table and on activations
passes      the parts on the network, forward, backward and the update
pictures    the parts on filters, feature maps and gates
learning    the parts on the learning curve, recall, and ways to find weights
models      the parts on a model that is trained already
"""

from tanul.explanation.lesson.explaining import explain
from tanul.explanation.lesson.result import Explanation

__all__ = ["Explanation", "explain"]
