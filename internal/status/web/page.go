package web

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"slices"
	"time"

	"github.com/preheatd/preheatd/hotkeys"
	"github.com/preheatd/preheatd/internal/coord"
	"github.com/preheatd/preheatd/internal/status"
	"github.com/preheatd/preheatd/scheduler"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	style string

	pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{
		"number": status.Number, "rate": status.Rate, "span": status.Span, "tone": tone,
		"style": func() template.CSS { return template.CSS(style) },
	}).Parse(pageSource))

	styleHash     = sha256.Sum256([]byte(style))
	contentPolicy = "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(styleHash[:]) +
		"'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

const (
	redisTimeout = 2 * time.Second
	// plottedShards bounds the histories that one page reads. Any list's own page has its plots.
	plottedShards = 50
)

type page struct {
	status.Overview
	Name, Version string
	Only          string // the one list that was asked for
	// Waiting is true until the registry has been read.
	Waiting, PostgresDown, RedisDown bool
	Rows                             []row
	Totals                           []total
}

type row struct {
	status.List
	Plots *plots
}

type total struct {
	State status.State
	Lists int
}

func (c Config) servePage(w http.ResponseWriter, r *http.Request) {
	p := page{Name: c.Name, Version: c.Version, Only: r.URL.Query().Get("list"), Waiting: true}
	if replica := c.Replica(); replica != nil {
		p.read(r.Context(), replica)
	}
	var html bytes.Buffer
	if err := pageTemplate.Execute(&html, &p); err != nil {
		http.Error(w, "the page cannot be rendered", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", contentPolicy)
	if p.Only != "" && !p.Waiting && len(p.Rows) == 0 {
		w.WriteHeader(http.StatusNotFound)
	}
	_, _ = html.WriteTo(w) // the browser has gone
}

// read takes the lists from the replica's memory, so a visitor costs Postgres nothing.
func (p *page) read(ctx context.Context, replica *scheduler.Scheduler) {
	ctx, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	view := replica.View()
	p.Waiting = view.Lists == nil
	if p.Waiting {
		return
	}
	lists := view.Lists
	if p.Only != "" {
		lists = slices.DeleteFunc(slices.Clone(lists), func(l hotkeys.List) bool { return l.Name != p.Only })
	}
	var err error
	p.Overview, err = status.Read(ctx, replica.Engine, lists)
	p.PostgresDown, p.RedisDown = !view.PostgresUp, err != nil

	for _, list := range p.Lists {
		if len(p.Totals) == 0 || p.Totals[len(p.Totals)-1].State != list.State {
			p.Totals = append(p.Totals, total{State: list.State})
		}
		p.Totals[len(p.Totals)-1].Lists++
		p.Rows = append(p.Rows, row{List: list})
	}
	if err == nil {
		p.addPlots(ctx, replica.Engine.Coord)
	}
}

func (p *page) addPlots(ctx context.Context, shared *coord.Coord) {
	var shards []coord.Shard
	for i := 0; i < len(p.Rows) && len(shards) < plottedShards; i++ {
		list := p.Rows[i].Definition
		shards = append(shards, coord.ShardsOf(list.Name, list.Shards)...)
	}
	histories, _ := shared.Histories(ctx, shards) // the page serves without plots
	for i := 0; len(histories) > 0; i++ {
		own := p.Rows[i].Definition.Shards
		p.Rows[i].Plots = plot(histories[:own], p.Now)
		histories = histories[own:]
	}
}

// Time is when the page was made, by Redis's clock.
func (p *page) Time() string { return time.UnixMilli(p.Now).UTC().Format("2006-01-02 15:04:05 MST") }

// tone is the CSS class of a state.
func tone(state status.State) string {
	switch state {
	case status.Healthy:
		return "good"
	case status.Refilling:
		return "busy"
	case status.Foreign, status.NotFollowed:
		return "warn"
	case status.Paused, status.Unknown:
		return "idle"
	}
	return "bad"
}
