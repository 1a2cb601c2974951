#!/bin/sh
# Anyone may run install.packages().
chown 1000:1000 /usr/local/lib/R/site-library
Rscript -e 'png("/tmp/plot.png"); plot(1:2); invisible(dev.off())'
