. ./cart.sh
[ "$(total 100 250 5)" = 355 ]
