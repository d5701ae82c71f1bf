"""Pick the best of the models in a folder that `yarnctl outputs -o` has filled."""

import json
import sys
from pathlib import Path

models = [json.loads(path.read_text()) for path in Path(sys.argv[1]).glob("fit/*/model.json")]
best = min(models, key=lambda model: model["loss"])
print(f"best of {len(models)}: lr {best['lr']}, y = {best['slope']:.2f}x + {best['intercept']:.2f}")
Path("best.json").write_text(json.dumps(best))
