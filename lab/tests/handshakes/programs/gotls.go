// Go's TLS as a client, and as a server with Encrypted ClientHello.
//
//	gotls serve ADDRESS PUBLIC_NAME      prints the ECH configuration
//	gotls fetch ADDRESS,NAME[,ECH]...    prints for each whether ECH was accepted
package main

import (
	"crypto/ecdh"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func withLength(bytes []byte) []byte {
	return append(binary.BigEndian.AppendUint16(nil, uint16(len(bytes))), bytes...)
}

func serve(address, publicName string) {
	key := must(ecdh.X25519().GenerateKey(rand.Reader))
	idAndX25519, sha256AndAes128 := []byte{1, 0, 0x20}, []byte{0, 1, 0, 1}
	ech := append([]byte{0xfe, 0x0d}, withLength(slices.Concat(
		idAndX25519, withLength(key.PublicKey().Bytes()), withLength(sha256AndAes128),
		[]byte{0, byte(len(publicName))}, []byte(publicName), withLength(nil),
	))...)
	lab := os.Getenv("PINGLESS_LAB")
	listener := must(tls.Listen("tcp", address, &tls.Config{
		Certificates:             []tls.Certificate{must(tls.LoadX509KeyPair(lab+"/server.pem", lab+"/server.key"))},
		EncryptedClientHelloKeys: []tls.EncryptedClientHelloKey{{Config: ech, PrivateKey: key.Bytes()}},
	}))
	fmt.Println(hex.EncodeToString(withLength(ech)))
	for {
		connection := must(listener.Accept())
		must(connection.Read(make([]byte, 1024)))
		connection.Close()
	}
}

func fetch(targets []string) {
	sessions := tls.NewLRUClientSessionCache(0)
	for _, target := range targets {
		parts := strings.Split(target, ",")
		config := &tls.Config{ServerName: parts[1], NextProtos: []string{"http/1.1"}, ClientSessionCache: sessions}
		if len(parts) > 2 {
			config.EncryptedClientHelloConfigList = must(hex.DecodeString(parts[2]))
		}
		connection := must(tls.Dial("tcp4", parts[0], config))
		must(io.WriteString(connection, "GET / HTTP/1.0\r\n\r\n"))
		must(io.ReadAll(connection))
		fmt.Println(connection.ConnectionState().ECHAccepted)
		connection.Close()
	}
}

func main() {
	if os.Args[1] == "serve" {
		serve(os.Args[2], os.Args[3])
	} else {
		fetch(os.Args[2:])
	}
}
