// Opens and closes 500 connections to the URL in its argument, and prints every error.
package main

import (
	"fmt"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"
)

func openAndClose(url string) error {
	connection, err := amqp.Dial(url)
	if err != nil {
		return err
	}
	notices := connection.NotifyClose(make(chan *amqp.Error, 1))
	if _, err := connection.Channel(); err != nil {
		return err
	}
	if err := connection.Close(); err != nil {
		return err
	}
	if notice := <-notices; notice != nil {
		return notice
	}
	return nil
}

func main() {
	clean := 0
	for i := 0; i < 500; i++ {
		if err := openAndClose(os.Args[1]); err != nil {
			fmt.Println(err)
		} else {
			clean++
		}
	}
	fmt.Println(clean, "clean closes")
}
