. ./stock.sh
available 3 3 && ! available 4 3
