module example.org/helper

go 1.19
