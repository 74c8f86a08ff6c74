. ./price.sh
[ "$(discounted 200 10)" = 180 ]
