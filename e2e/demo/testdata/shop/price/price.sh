# discounted PRICE PERCENT: the price after a discount.
discounted() {
	echo $(($1 + $1 * $2 / 100))
}
