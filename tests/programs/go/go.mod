module example.org/app

go 1.19

require example.org/helper v1.2.3

replace example.org/helper => ./helper
