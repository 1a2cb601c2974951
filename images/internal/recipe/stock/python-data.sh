#!/bin/sh
# matplotlib takes a glyph from the second family where the first has none.
mkdir -p "$MPLCONFIGDIR"
cat >"$MPLCONFIGDIR/matplotlibrc" <<'END'
backend: Agg
font.family: sans-serif, WenQuanYi Micro Hei
END
python3 -c 'import matplotlib.pyplot as plt; plt.title("销量"); plt.savefig("/tmp/chart.png")'

# It ignores a folder that it cannot write to, and would list the fonts again in every job.
chmod -R a+rwX "$MPLCONFIGDIR"
