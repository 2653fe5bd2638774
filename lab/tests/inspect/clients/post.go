// Posts its second argument to its first, in hex.
package main

import (
	"encoding/hex"
	"io"
	"net/http"
	"os"
	"strings"
)

func main() {
	response, err := http.Post(os.Args[1], "text/plain", strings.NewReader(hex.EncodeToString([]byte(os.Args[2]))))
	if err != nil {
		panic(err)
	}
	io.Copy(os.Stdout, response.Body)
}
