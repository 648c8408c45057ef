package keys_test

import (
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/counterfoil/counterfoil/keys"
)

func ExampleGenerate() {
	key, err := keys.Generate()
	if err != nil {
		log.Fatal(err)
	}
	encoded, err := keys.Marshal(key) // keep this in a file that only its owner can read
	if err != nil {
		log.Fatal(err)
	}
	again, err := keys.Parse(encoded, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(key.Equal(again))
	// Output: true
}

func ExampleLoad() {
	signer, err := keys.Load("id_ed25519", []byte(os.Getenv("KEY_PASSPHRASE")))
	if errors.Is(err, keys.ErrPassphrase) {
		log.Fatal("set KEY_PASSPHRASE to the key's passphrase")
	} else if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%x\n", signer.Public())
}

func ExampleLoadPublic() {
	// The argument can also be the path of a file.
	found, err := keys.LoadPublic("example.com/payments+a5f32e6d+AddamAGCsQq31Uv+08lkBzoO4XLz2qYjJa8CGmj3B1Ea")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(found[0].Name)
	fmt.Println(found[0])
	// Output:
	// example.com/payments
	// example.com/payments+a5f32e6d+AddamAGCsQq31Uv+08lkBzoO4XLz2qYjJa8CGmj3B1Ea
}

func ExampleParsePublic() {
	found, err := keys.ParsePublic([]byte(`{"kty":"OKP","crv":"Ed25519","kid":"cfo","x":"11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}`))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s %x\n", found[0].Name, found[0].Key)
	// Output: cfo d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a
}
