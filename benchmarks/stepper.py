"""How quickly the stepper answers, timed inside Chromium running JupyterLab."""

import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "browser"))
import lab as jupyterlab

TOY = """%%toy
def multiply_transpose(a, b) {
  return transpose(a) * transpose(b);
}

def main() {
  var a<2, 3> = [[1, 2, 3], [4, 5, NUMBER]];
  var b<2, 3> = [1, 2, 3, 4, 5, 6];
  print(multiply_transpose(a, b));
}"""

FUNCTION = """func.func @kernel{n}(%a: memref<64x64xf32>, %b: memref<64x64xf32>, %c: memref<64x64xf32>) {{
  %scale = arith.constant {n}.5 : f32
  affine.for %i = 0 to 64 {{
    affine.for %j = 0 to 64 {{
      affine.for %k = 0 to 64 {{
        %x = affine.load %a[%i, %k] : memref<64x64xf32>
        %y = affine.load %b[%k, %j] : memref<64x64xf32>
        %z = affine.load %c[%i, %j] : memref<64x64xf32>
        %again = affine.load %a[%i, %k] : memref<64x64xf32>
        %p = arith.mulf %x, %y : f32
        %q = arith.mulf %again, %y : f32
        %r = arith.mulf %q, %scale : f32
        %s = arith.addf %p, %r : f32
        %t = arith.addf %z, %s : f32
        affine.store %t, %c[%i, %j] : memref<64x64xf32>
      }}
    }}
  }}
  return
}}
"""
LOWERING = (
    "affine-scalrep affine-loop-invariant-code-motion affine-loop-tile{tile-size=16} lower-affine "
    "loop-invariant-code-motion convert-scf-to-cf finalize-memref-to-llvm convert-arith-to-llvm convert-func-to-llvm "
    "convert-cf-to-llvm reconcile-unrealized-casts sccp symbol-dce strip-debuginfo canonicalize"
)
SIXTY_PASSES = ",".join(f"{name},canonicalize,cse,symbol-dce" for name in LOWERING.split())

# Each promises the milliseconds until the frame after its condition first holds.
UNTIL = """
window.until = (start, condition) => new Promise((resolve) => {
  const check = () => condition() ? setTimeout(() => resolve(performance.now() - start)) : requestAnimationFrame(check);
  requestAnimationFrame(check);
});
0"""
RUN = """async (cell) => {
  const start = performance.now();
  const done = jupyterapp.commands.execute("notebook:run-cell").then(() => performance.now() - start);
  return Promise.all([until(start, () => cell.querySelector(".mlirlab .ml-main .ml-line")), done]);
}"""
STEP = """async (stepper, key) => {
  const index = () => stepper.querySelector(".ml-main").dataset.index;
  const [before, start] = [index(), performance.now()];
  stepper.dispatchEvent(new KeyboardEvent("keydown", { key, cancelable: true }));
  const graph = until(start, () => index() !== before && !stepper.querySelector(".ml-waiting"));
  return Promise.all([until(start, () => index() !== before), graph]);
}"""
SCROLL = """(stepper, fraction) => {
  const code = stepper.querySelector(".ml-main .ml-code");
  const first = () => code.querySelector(".ml-row").dataset.row;
  const [before, start] = [first(), performance.now()];
  code.scrollTop = fraction * code.scrollHeight;
  return until(start, () => first() !== before);
}"""
RESIDENT = "import resource; print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)"


def steps(lab, cell, pause):
    """The times to each next stage's text, and to its graph, for someone who steps every `pause` milliseconds."""
    stepper = cell.locator(".mlirlab")
    stepper.scroll_into_view_if_needed()
    stepper.locator(".ml-progress").wait_for(state="detached")
    times = []
    for _ in range(int(stepper.locator(".ml-slider").get_attribute("max"))):
        lab.page.wait_for_timeout(pause)
        times.append(stepper.evaluate(STEP, "ArrowRight"))
    return zip(*times, strict=True)


def small(lab):
    lab.new()
    runs = []
    for number in range(12):
        cell = lab.type(TOY.replace("NUMBER", str(number)))
        lab.page.wait_for_timeout(1000)
        runs.append(cell.evaluate(RUN))
    shown, done = zip(*runs[2:], strict=True)
    yield "edited Toy cell: stepper on screen", shown, 100
    yield "edited Toy cell: finished, with its output", done, 150
    yield "a step, with its graph", list(steps(lab, cell, 200))[1], 50
    lab.close()


def large(lab, lines):
    path = lab.new()
    (lab.folder / "large.mlir").write_text("".join(FUNCTION.format(n=n) for n in range(lines // 20)))
    lab.run(TOY.replace("NUMBER", "1"))
    before = int(lab.run(RESIDENT).locator(".jp-OutputArea-output").inner_text())
    cell = lab.type(f"%mlir large.mlir --passes '{SIXTY_PASSES}'")
    shown, done = cell.evaluate(RUN)
    name = f"{lines:,} lines, 60 passes"
    yield f"{name}: first stage on screen", [shown], 1000
    yield f"{name}: all stages", [done], None
    yield f"{name}: a step", next(steps(lab, cell, 1000)), 100
    yield f"{name}: a scroll", [cell.locator(".mlirlab").evaluate(SCROLL, n / 10) for n in range(9, 0, -1)], 100
    grown = int(lab.run(RESIDENT).locator(".jp-OutputArea-output").inner_text()) - before
    yield f"{name}: growth of the kernel's peak memory (MB)", [grown], 200
    lab.close()
    yield f"{name}: saved notebook (KB)", [path.stat().st_size / 1000], 1000


def main():
    if not jupyterlab.CHROMIUM:
        print("Stepper: skipped, since Chromium is not on PATH.")
        return
    print("| stepper (ms) | median | worst | goal |\n| --- | --- | --- | --- |")
    with (
        tempfile.TemporaryDirectory() as name,
        jupyterlab.server(Path(name)) as server,
        jupyterlab.chromium() as browser,
    ):
        lab = jupyterlab.Lab(browser, Path(name), *server)
        lab.page.evaluate(UNTIL)
        for cases in (small(lab), large(lab, 20_000)):
            for case, values, goal in cases:
                print(f"| {case} | {statistics.median(values):,.0f} | {max(values):,.0f} | {goal or ''} |", flush=True)


if __name__ == "__main__":
    main()
