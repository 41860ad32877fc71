# SPDX-License-Identifier: MIT
"""Print a text graph of four branches, all of whose stages read one large weight."""

WIDTH = 512

print("braze-graph 1\ninput ids: int64[n]")
weights = ", ".join(str(i % 7 - 3) for i in range(WIDTH * WIDTH))
print(f"%w: float32[{WIDTH}, {WIDTH}] = constant [{weights}]")
print(f"%real: float32[n] = cast %ids\n%x0: float32[n, {WIDTH}] = broadcast %real axes=[0]")
for i in range(4):
    print(f"""%m{i}: float32[] = reduce %x{i} combiner=max axes=[0, 1]
%c{i}: bool[] = cast %m{i}
%x{i + 1}: float32[n, {WIDTH}] = if %c{i} {{
  %p{i}: float32[n, {WIDTH}] = contract %x{i}, %w
  %t{i}: float32[n, {WIDTH}] = tanh %p{i}
  yield %t{i}
}} else {{
  %q{i}: float32[n, {WIDTH}] = contract %x{i}, %w
  yield %q{i}
}}""")
print("output y = %x4")
