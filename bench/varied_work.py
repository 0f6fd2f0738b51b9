"""Takes the standard library's sources in turn through many of its tools, for some seconds."""

import ast
import collections
import decimal
import difflib
import hashlib
import io
import itertools
import json
import pickle
import re
import sys
import time
import tokenize
import zlib
from pathlib import Path


def study(path: Path) -> None:
    source = path.read_text(encoding="utf-8")
    tree = ast.parse(source)
    compile(tree, path.name, "exec")
    difflib.SequenceMatcher(None, source.splitlines(), ast.unparse(tree).splitlines()).ratio()
    tokens = [token.string for token in tokenize.generate_tokens(io.StringIO(source).readline)]
    counts = collections.Counter(re.findall(r"\w+", ast.dump(tree)))
    sum(decimal.Decimal(count).sqrt() for count in counts.values())
    json.loads(json.dumps([sorted(tokens), counts]))
    hashlib.sha256(zlib.compress(pickle.dumps(counts))).hexdigest()


for module in itertools.cycle(sorted(Path(ast.__file__).parent.glob("*.py"))):
    if time.process_time() > float(sys.argv[1]):
        break
    study(module)
