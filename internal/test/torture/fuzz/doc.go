// Package fuzz holds a fuzz target for each parser that another package can call.
// They share one package so that they share one instrumented build.
package fuzz
